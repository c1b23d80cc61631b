"""The class of every connection to PostgreSQL."""

from typing import Any, Self

import psycopg

# The server then notices a host that vanishes, so that no lock outlives it.
_SESSION = {
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "3",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "15000",
    "idle_in_transaction_session_timeout": "30000",
}
_SET_UNLESS_GIVEN = """
    SELECT set_config(name, wanted, false) FROM unnest(%s::text[], %s::text[]) AS session (name, wanted)
    JOIN pg_settings USING (name) WHERE source <> 'client'
"""


class Connection(psycopg.Connection[Any]):
    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        """The session's options are set afterwards, because PgBouncer refuses them as a connection parameter."""
        connection = super().connect(*args, **kwargs)
        try:
            with connection.transaction():
                connection.execute(_SET_UNLESS_GIVEN, [list(_SESSION), list(_SESSION.values())])
        except BaseException:
            connection.close()
            raise
        return connection
