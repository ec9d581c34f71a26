"""What a secret looks like: a vendor's prefix, or a value unlike code, prose and placeholders."""

import re

# A token's lengths are minimums well under the real ones: vendors change them, and
# people cut tokens short.


def _body(characters: str, shortest: int) -> str:
    return rf"(?P<body>[{characters}]{{{shortest},}}+)"


_PLAIN = _body("A-Za-z0-9", 16)
_LONG = _body("A-Za-z0-9", 28)
_DASHED = _body(r"\w-", 16)
_DOTTED = r"(?P<body>[\w-]{16,}+(?:\.[\w-]{6,}+){0,3})"
_HEX = _body("a-f0-9", 28)

# (kind, literal start, pattern for the rest), grouped under a pattern that each of them has within
# GATE_REACH of its literal. Only such places are searched. It starts with a plain character.
GATE_REACH = 24
TOKEN_FORMATS: dict[str, tuple[tuple[str, str, str], ...]] = {
    r"_[\w+/=-]{12}": (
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
    r"-[\w%-]{10}": (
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
    "A[KSIT]": (
        ("aws-key", "AKIA", _body("A-Z0-9", 12) + "(?![a-z+])"),
        ("aws-key", "ASIA", "(?P<body>(?=[A-Z]{0,19}[0-9])[A-Z0-9]{14,20})(?![A-Za-z0-9+])"),
        ("google-key", "AIza", _body(r"\w-", 24)),
        ("atlassian-token", "ATATT3", _body(r"\w=-", 32)),
    ),
    r"J(?<=eyJ)": (("jwt", "eyJ", r"[\w-]{8,}+(?:\.(?P<body>[\w-]{8,}+(?:\.[\w-]++){1,3}))?"),),
    r"G\.": (("sendgrid-key", "SG.", r"(?P<body>[\w-]{16,64}+\.[\w-]{16,}+)"),),
    r"9\.(?<=29\.)": (("google-token", "ya29.", _DOTTED),),
    r"vs\.": (("vault-token", "hvs.", _body(r"\w-", 24)),),
    r"/(?:(?<=\.com/)|bot)": (
        ("slack-webhook", "hooks.slack.com/", "[a-z]{1,12}/" + _body(r"\w/", 20)),
        ("discord-webhook", "discord", r"(?:app)?\.com/api/webhooks/\d{1,24}/" + _DASHED),
        ("telegram-webhook", "api.telegram.org/bot", r"\d{1,16}:" + _DASHED),
    ),
}


# The placeholders, code and prose that stand where secrets do.
_PLACEHOLDER = re.compile(
    r"\[REDACTED|\A(?:\$[{(A-Z_]|\$[a-z_]+\Z|%(?:\(|s\b|\w+%\Z)|[<{\[(]|!\w+\Z)"
    r"|\A(?:[~.]{0,2}/(?:[a-z._-]{1,20}|Users|Volumes)(?:/|\Z)|[A-Z]:[\\/])"
    r"|\$\{|\{\{|\{\w*\}|\.\.\.|…|\*\*\*|•••|://"
    r"|(?i:x{4}|(?<![a-z])(?:your|example|sample|dummy|placeholder|redacted|insert|replace)"
    r"|change[_ -]?(?:me|this|it)|[_ -]here\Z"
    r"|\A(?:my|the|a|new|old|some|test|fake|user|db)?[_ -]?"
    r"(?:pass(?:word|wd)?|pwd?|secret|token|(?:api|secret)?[_ -]?key)\Z"
    r"|\A(?:none|null|nil|true|false|undefined|string|required|optional|hidden|foo|bar)\Z)"
)
# A call, an index, a dotted or snake_case name, a type: what follows `password =` in a program.
_CODE = re.compile(
    r"[*&@!+-]{0,2}[A-Za-z_][\w.]*(?:[(\[{]|::|->|\?\.)"
    r"|[*&@!+-]{0,2}[A-Za-z_]\w*(?:\.[A-Za-z_][a-zA-Z_]*\d{0,3})+!?\Z|[=>:]"
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,20}+|[A-Z]{2,20}+|[_./:-]|\d{1,3}+(?!\d))++")
_NAME = re.compile(
    r"(?i)(?:\A|_)(?:pass(?:word|wd)?|pwd|secret|token|key|hash)\d?\Z|\A(?:[a-z]+\d{0,3}_)+[a-z]+\d?\Z"
)
# A class such as Ed25519PrivateKey, or a header such as X-Access-Token.
_KIND_OF_SECRET = re.compile(
    r"[a-z0-9](?:Key|Token|Secret|Password)T?\Z|\A[A-Za-z-]+-(?i:key|token|secret)\Z"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def is_placeholder(value: str) -> bool:
    """A variable, a template, a masked value or an instruction such as `your-key-here`."""
    return bool(_PLACEHOLDER.search(value))


def _is_words(value: str) -> bool:
    """Made of pronounceable words, as names of packages, variables and branches are."""
    if not _WORDS.fullmatch(value):
        return False
    words = _WORD.findall(value)
    if not words or max(map(len, words)) > 20 or len(re.findall(r"\d[A-Za-z]", value)) > 1:
        return False
    letters = "".join(words).lower()
    vowels = sum(map(letters.count, "aeiouy"))
    return len(letters) >= 3.5 * len(words) and vowels >= 0.25 * len(letters)


def looks_random(kind: str, body: str) -> bool:
    """Whether what follows a vendor's prefix could be a token."""
    lowered = body.lower()
    if re.fullmatch(r"(?:[tb]?[x0]++[_/.-]?)++", lowered) or lowered.startswith(("your", "xxxx")):
        return False
    # These prefixes also begin ordinary names: sk-learn-..., hf_hub..., pypi-publish-...
    if kind in ("openai-key", "huggingface-token", "npm-token", "pypi-token", "vault-token"):
        return not _is_words(body)
    return not re.fullmatch(r"(?:[a-z]{1,12}[_-])+[a-z]{1,12}", body)


def is_secret_value(value: str, kind: str, *, quoted: bool, in_environment: bool = False) -> bool:
    """Whether the value given to a name of this kind is a secret.

    People choose passwords, so any literal counts. Machines choose keys and tokens, so those must
    look generated: `token = "identifier"` belongs to a parser.
    """
    if len(value) < 4 or is_placeholder(value):
        return False
    # A call would close its bracket, which a generated password in a .env file need not do.
    is_stray_bracket = in_environment and re.match(r"\w+[(\[{].{3,}[^(\[{=]\Z", value)
    if not (quoted or is_stray_bracket) and _CODE.match(value):
        return False
    if not (quoted or in_environment or value.isascii()):
        return False
    if kind != "password" and not in_environment and _KIND_OF_SECRET.search(value):
        return False
    is_literal = quoted or in_environment
    has_digit = any(map(str.isdigit, value))
    if " " in value:
        # Mostly a label or a message: "password": "Enter your password".
        return kind == "password" and in_environment
    if kind == "password":
        if not is_literal:
            has_symbol = bool(re.search(r"\w[!@#$%^&*+]+\w", value))
            is_generated = len(value) >= 12 and value.isalnum() and not _is_words(value)
            is_odd = has_digit or has_symbol or is_generated
            return len(value) >= 6 and is_odd and not _NAME.search(value)
        # "password": "Contraseña" is a translation, and PASSWORD = "auth.password" a name.
        is_label = value.rstrip(":").isalpha() and not (value.isascii() and value.islower())
        is_name = (
            re.search(r"(?i)pass(?:word|wd)|\A[A-Z_]+\Z(?<=_[A-Z]{3})", value) and not has_digit
        )
        return in_environment or not ((is_label and len(value) < 16) or is_name)
    if not value.isascii() or not any(map(str.isalpha, value)):
        return False
    if kind == "unnamed":
        return len(value) >= 20 and (has_digit or value.isalpha()) and not _is_words(value)
    if in_environment or (kind == "secret" and quoted and has_digit):
        return len(value) >= 8 and (has_digit or not _NAME.search(value))
    if len(value) < (8 if has_digit and kind != "token" else 12) or "\\" in value:
        return False
    if kind != "token" and has_digit and "-" in value:
        return True
    return not _is_words(value) and (has_digit or not _NAME.search(value))
