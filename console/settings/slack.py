"""The Slack app in which people can decide."""

from .environment import secret_setting, url_setting

SLACK_BOT_TOKEN = secret_setting("CONSOLE_SLACK_BOT_TOKEN").strip("\"'")
SLACK_APP_TOKEN = secret_setting("CONSOLE_SLACK_APP_TOKEN").strip("\"'")
SLACK_API_URL = url_setting("CONSOLE_SLACK_API_URL", "https", "http") or "https://slack.com/api/"

if SLACK_BOT_TOKEN or SLACK_APP_TOKEN:
    if not SLACK_BOT_TOKEN.startswith("xoxb-"):
        raise SystemExit("CONSOLE_SLACK_BOT_TOKEN must be the app's bot token, which begins with xoxb-.")
    if not SLACK_APP_TOKEN.startswith("xapp-"):
        raise SystemExit("CONSOLE_SLACK_APP_TOKEN must be an app-level token, which begins with xapp-.")
