import base64
import json
import random
import re
import string

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ingest.text.redaction import redact
from ingest.text.secrets import GATE_REACH, TOKEN_FORMATS

ALPHANUMERIC = string.ascii_letters + string.digits


def made_up(length, alphabet=ALPHANUMERIC, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def tokens(seed=0):
    def body(length, alphabet=ALPHANUMERIC):
        return made_up(length, alphabet, seed)

    return [
        ("aws-key", "AKIA" + body(16, string.ascii_uppercase + "234567")),
        *[("github-token", "ghp_" + body(length)) for length in (24, 36, 40)],
        ("github-token", "github_pat_" + body(22) + "_" + body(59)),
        ("gitlab-token", "glpat-" + body(20)),
        ("openai-key", "sk-" + body(48)),
        ("openai-key", "sk-proj-" + body(100, ALPHANUMERIC + "_-")),
        ("anthropic-key", "sk-ant-api03-" + body(95, ALPHANUMERIC + "_-")),
        ("slack-token", f"xoxb-{body(12, string.digits)}-{body(24)}"),
        ("stripe-key", "sk_live_" + body(24)),
        ("npm-token", "npm_" + body(36)),
        ("pypi-token", "pypi-" + body(80)),
        ("google-key", "AIza" + body(35)),
        ("google-token", "ya29." + body(70)),
        ("huggingface-token", "hf_" + body(34, string.ascii_letters)),
        ("sendgrid-key", f"SG.{body(22)}.{body(43)}"),
        ("jwt", f"eyJ{body(30)}.eyJ{body(60)}.{body(43)}"),
    ]


@pytest.mark.parametrize(
    "around",
    [
        "{}",
        "use {}.",
        "İ 密钥{}です",
        r'"a\n{}\n"',
        "https://h.test/?x={}&y=1",
        "API_KEY={}",
        "%3D{}",
    ],
)
def test_a_token_is_replaced_in_place_and_counted_once(around):
    for seed in range(50):
        for kind, token in tokens(seed):
            assert redact(around.format(token)) == (around.format(f"[REDACTED:{kind}]"), 1)


@pytest.mark.parametrize("token", ["ghp_" + "b" * 36, "sk-" + "a" * 48, "AKIA" + "Q" * 16])
def test_a_crudely_made_up_token_counts_too(token):
    assert redact(f"key {token}")[1] == 1


@given(st.data())
@settings(max_examples=3, deadline=None, suppress_health_check=list(HealthCheck))
def test_no_format_is_hidden_by_its_gate(data):
    for gate, formats in TOKEN_FORMATS.items():
        for _, literal, rest in formats:
            pattern = re.compile(re.escape(literal) + re.sub(r"(?<=[}+])\+", "", rest), re.ASCII)
            token = data.draw(st.from_regex(pattern, fullmatch=True))
            assert re.search(gate, token).start() <= GATE_REACH and len(literal) <= GATE_REACH


@pytest.mark.parametrize(
    "around",
    [
        "DB_PASSWORD=@\nDB_HOST=db",
        "export STRIPE_KEY=@",
        "aws_secret_access_key = @",
        "SECRET_KEY = '@'",
        'api_key: str = "@"',
        '{"client_secret": "@", "id": 1}',
        r'{"command": "echo {\"apiKey\": \"@\"}"}',
        r'{"content": "A=1\nAUTH_TOKEN=@\nB=2"}',
        'os.environ["API_TOKEN"] = "@"',
        "db:\n  password: @\n  port: 1",
        "<password>@</password>",
        "tool --token @ --verbose",
        "tool --api-key=@ run",
        "X-Api-Key: @",
        "http h.test 'X-Api-Key:\n  @'",
        'curl -H "apikey:\n     @" https://h.test',
        "curl -H 'Authorization: Bearer @' https://h.test",
        "curl -u admin:@ https://h.test",
        "mysql -u root -p@ shop",
        "Server=db;Pwd=@;Database=shop",
        "https://h.test/feed?access_token=@&page=2",
        "https://hooks.slack.com/services/@",
        "//registry.test/:_authToken=@",
    ],
)
def test_a_secret_is_known_by_what_stands_before_it(around):
    for seed in range(100):
        text, count = redact(around.replace("@", made_up(32, seed=seed)))
        before, after = around.split("@")
        assert count == 1
        assert text.startswith(before + "[REDACTED:")
        assert text.endswith("]" + after)


@pytest.mark.parametrize(
    "password",
    ["hunter2", "p&ssw;rd", "swordfish", "p@ss!w0rd", "Tr0ub4dor&3", "x7(Kq.2m[z", "correct-horse"],
)
@pytest.mark.parametrize(
    "around", ["DB_PASSWORD={}", '"password": "{}"', "postgres://app:{}@db/x", "redis://:{}@db"]
)
def test_passwords_that_people_choose(around, password):
    assert redact(around.format(password)) == (around.format("[REDACTED:password]"), 1)


def test_basic_authorization():
    login = base64.b64encode(b"ann:" + made_up(9).encode()).decode()
    assert (
        redact(f"Authorization: Basic {login}")[0] == "Authorization: Basic [REDACTED:basic-auth]"
    )


def private_key():
    body = base64.encodebytes(random.Random(0).randbytes(290)).decode()
    label = "RSA PRIVATE" + " KEY-----"
    return f"-----BEGIN {label}\n{body}-----END {label}"


@pytest.mark.parametrize(
    "written",
    [
        lambda key: key,
        lambda key: key.replace("\n", "\r\n    "),
        lambda key: key.replace("\n", " "),
        lambda key: json.dumps(key)[1:-1],
        lambda key: json.dumps(json.dumps(key))[3:-3],
        lambda key: key.replace("\n", "\n    12\t"),
        lambda key: key.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,0F\n\n", 1),
        lambda key: key[:220],
    ],
)
def test_a_private_key_goes_and_the_text_after_it_stays(written):
    text = f"Here:\n{written(private_key())}\n\nThen restart it."
    assert redact(text) == ("Here:\n[REDACTED:private-key]\n\nThen restart it.", 1)


HARMLESS = [
    "reset your password",
    "commit " + made_up(40, "0123456789abcdef"),
    "id 0a1b2c3d-4e5f-4061-8071-2a3b4c5d6e7f, sha512-" + made_up(86) + "==",
    "cache_key: " + made_up(64, "0123456789abcdef"),
    "next_page_token=" + made_up(40),
    'password = request.form["password"]',
    "password = hashed_password2",
    "connect(password=password, token=self.token, secret=load())",
    "api(token=token).create(name)",
    "def sign(private_key: Ed25519PrivateKey, password: Optional[str] = None):",
    'if not api_key:\n    headers2["a"] = f"{b}"',
    'yaml.load("""secret:\n  my-app-tls-2024""")',
    "const apiKey = process.env.API_KEY;",
    "if password == 'x' or token != expected_token:",
    'token = "identifier"',
    "max_tokens=100000, token_count: 12345678",
    '"password": "Enter your password"',
    "API_KEY=your-api-key-here\nTOKEN=${TOKEN}\nPASSWORD=<password>\nSECRET=\nNEXT=1",
    "OPENAI_API_KEY=sk-" + "x" * 40,
    "PWD=/Users/ann/code2",
    "postgres://user:password@localhost:5432/db and https://h.test:8080/a@b",
    "Authorization: Bearer $TOKEN, the bearer of responsibilities",
    "sk-learn-compatible-estimators and task-" + made_up(30),
    "hf_hub_download, npm_config_registry, pypi-publish-workflow-for-trusted-releases",
    "The password: something you know. Tests pass: 1234567.",
    'if line.startswith("-----BEGIN PRIVATE KEY-----"): return',
]


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_survives(text):
    assert redact(text) == (text, 0)


def test_redacting_twice_changes_nothing_more():
    rng = random.Random(4)
    pieces = [token for _, token in tokens()] + HARMLESS + [private_key(), made_up(20)]
    pieces += ["password=", "TOKEN=", '"', "://u:", "@h", "Bearer ", " ", "\n", "\ud800"] * 6
    for _ in range(3000):
        text, count = redact("".join(rng.choices(pieces, k=rng.randint(1, 6))))
        assert text.count("[REDACTED:") == count
        assert redact(text) == (text, 0)
