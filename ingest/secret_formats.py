"""Tokens that announce themselves by a vendor's prefix.

Lengths are minimums well under the real ones: vendors change them, and people cut tokens short.
"""


def _body(characters: str, shortest: int) -> str:
    return rf"(?P<body>[{characters}]{{{shortest},}}+)"


_PLAIN = _body("A-Za-z0-9", 16)
_LONG = _body("A-Za-z0-9", 28)
_DASHED = _body(r"\w-", 16)
_DOTTED = r"(?P<body>[\w-]{16,}+(?:\.[\w-]{6,}+){0,3})"
_HEX = _body("a-f0-9", 28)

# (kind, literal start, pattern for the rest), grouped under a string that each of them contains,
# so that a text without that string skips the group.
TOKEN_FORMATS: dict[str, tuple[tuple[str, str, str], ...]] = {
    "_": (
        ("github-token", "gh", "[pousr]_" + _PLAIN),
        ("github-token", "github_pat_", _body(r"\w", 20)),
        ("stripe-key", "sk_", "(?:live|test)_" + _body("A-Za-z0-9", 12)),
        ("stripe-key", "rk_", "(?:live|test)_" + _body("A-Za-z0-9", 12)),
        ("stripe-key", "whsec_", _body("A-Za-z0-9+/=", 16)),
        ("npm-token", "npm_", _body("A-Za-z0-9", 24)),
        ("huggingface-token", "hf_", _body("A-Za-z0-9", 24)),
        ("groq-key", "gsk_", _LONG),
        ("digitalocean-token", "dop_v1_", _HEX),
        ("shopify-token", "shp", "(?:at|ss|ca|pa)_" + _HEX),
        ("linear-key", "lin_api_", _LONG),
        ("supabase-key", "sb", "(?:p|_secret)_" + _body(r"\w-", 24)),
        ("docker-token", "dckr_pat_", _DASHED),
    ),
    "-": (
        ("anthropic-key", "sk-ant-", _DASHED),
        ("openai-key", "sk-", "(?!ant-)(?:proj-|svcacct-|admin-|or-v1-)?" + _body(r"\w-", 20)),
        ("gitlab-token", "gl", "(?:pat|rt|dt|ptt|cbt|oas)-" + _DOTTED),
        ("slack-token", "xox", r"(?:e\.xox)?[abeprsocd]-" + _body(r"\w%-", 10)),
        ("slack-token", "xapp-", _DASHED),
        ("pypi-token", "pypi-", _body(r"\w-", 32)),
        ("google-secret", "GOCSPX-", _DASHED),
        ("xai-key", "xai-", _LONG),
        ("age-key", "AGE-SECRET-KEY-1", _LONG),
    ),
    "A": (
        ("aws-key", "AKIA", _body("A-Z0-9", 12) + "(?![a-z+])"),
        ("aws-key", "ASIA", "(?P<body>(?=[A-Z]{0,19}[0-9])[A-Z0-9]{14,20})(?![A-Za-z0-9+])"),
        ("google-key", "AIza", _body(r"\w-", 24)),
        ("atlassian-token", "ATATT3", _body(r"\w=-", 32)),
    ),
    "J": (("jwt", "eyJ", r"[\w-]{8,}+(?:\.(?P<body>[\w-]{8,}+(?:\.[\w-]++){1,3}))?"),),
    "G": (("sendgrid-key", "SG.", r"(?P<body>[\w-]{16,64}+\.[\w-]{16,}+)"),),
    "9": (("google-token", "ya29.", _DOTTED),),
    "v": (("vault-token", "hvs.", _body(r"\w-", 24)),),
    "/": (
        ("slack-webhook", "hooks.slack.com/", "[a-z]{1,12}/" + _body(r"\w/", 20)),
        ("discord-webhook", "discord", r"(?:app)?\.com/api/webhooks/\d{1,24}/" + _DASHED),
        ("telegram-webhook", "api.telegram.org/bot", r"\d{1,16}:" + _DASHED),
    ),
}
