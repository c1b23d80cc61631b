"""What pages may load, and how forms are drawn."""

from csp.constants import NONE, SELF

# Nothing inline and nothing remote, so text from an agent can neither run nor fetch anything.
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF, "data:"],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}
