import base64
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.tools.server_log import ServerLog
from inglenook.tools.servers import ServerSpec, read_config, split_command
from inglenook.tools.variables import filled_in, without_secrets

KEY = "MADEUPKEY0123456789"
SAMPLES = read_config(Path(__file__).parent.parent / "fixtures/secrets-left-in-clear.json").servers


def run(line, **environment):
    command, *args = split_command(line, "linux")
    return ServerSpec(command, tuple(args), environment)


def web(rest, **headers):
    return ServerSpec(url=f"https://host.invalid{rest}", headers=headers)


def secrets_in(spec):
    hidden, secrets = without_secrets(spec)
    assert filled_in(hidden, secrets) == filled_in(spec, {})
    assert without_secrets(hidden) == (hidden, {})
    return list(secrets.values())


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_loses_its_key_and_nothing_else(name):
    assert secrets_in(SAMPLES[name]) == ["12345" if name == "pin" else KEY]


@pytest.mark.parametrize(
    ("spec", "secret"),
    [
        (run("x", GITHUB_PAT="hunter22"), "hunter22"),
        (run("x", DB_PASS="abc"), "abc"),
        (run("x", DATABASE_URL="postgres://me:hunter22@db/shop"), "hunter22"),
        (run("x", RPC_URL=f"https://host.invalid/v3/{KEY}"), KEY),
        (run("x", SERVER_OPTIONS="--port 80 --token hunter22"), "hunter22"),
        (run("x postgres://me:p@ss@db/shop"), "p@ss"),
        (run("x redis://:abc@db"), "abc"),
        (run("x 'me:hunter22@tcp(db)/shop'"), "hunter22"),
        (run(f"x https://{KEY}@host.invalid/repo"), KEY),
        (run("x --api-key hunter22"), "hunter22"),
        (run("x --access-token=hunter22"), "hunter22"),
        (run("x --pin 1234"), "1234"),
        (run("x -k hunter22"), "hunter22"),
        (run("x -u me -p hunter22"), "hunter22"),
        (run("x -u me:hunter22"), "hunter22"),
        (run(f"x -t {KEY}"), KEY),
        (run(f"npx -y server {KEY}"), KEY),
        (run("x --header 'Authorization: Bearer hunter22'"), "Bearer hunter22"),
        (run("x --header Authorization:hunter22"), "hunter22"),
        (run("docker run -e DSN=hunter22 image"), "hunter22"),
        (run("docker run --env=DSN=hunter22 image"), "hunter22"),
        (run("docker run -eDSN=hunter22 image"), "hunter22"),
        (run("docker run -e 'DB_URL=Password=hunter22;Server=db' image"), "hunter22"),
        (run("env DSN=hunter22 x"), "hunter22"),
        (run("sh -c 'API_KEY=hunter22 npx server'"), "hunter22"),
        (run("cmd /c 'npx server --token hunter22 --quiet'"), "hunter22"),
        (run(r"""x '{"db": {"password": "a \" b", "user": "me"}}'"""), r"a \" b"),
        (run(r"""x '"{\"apiKey\":\"hunter22\"}"'"""), "hunter22"),
        (run("""x '{"pin": 1234}'"""), "1234"),
        (run(f"""x '{{"github": "ghp_{KEY}"}}'"""), f"ghp_{KEY}"),
        (run("x 'Server=db; Password=two words;User Id=me'"), "two words"),
        (run("x 'Driver={SQL};Pwd={a;b};Uid=me'"), "a;b"),
        (run("x 'host=db password=hunter22 dbname=shop'"), "hunter22"),
        (run("""x "host=db password='two words'" """), "two words"),
        (web("/mcp?tavilyApiKey=hunter22&page=1"), "hunter22"),
        (web("/mcp?config=eyJhIjoiTUFERVVQMDEyMyJ9==&page=1"), "eyJhIjoiTUFERVVQMDEyMyJ9=="),
        (web("/0b5e1c2a-77aa-4f00-9d00-5c0ffee00000/sse"), "0b5e1c2a-77aa-4f00-9d00-5c0ffee00000"),
        (web("/mcp", **{"X-Key": "hunter22"}), "hunter22"),
    ],
    ids=lambda value: value.target if isinstance(value, ServerSpec) else "",
)
def test_a_secret_is_found_wherever_instructions_put_it(spec, secret):
    assert secrets_in(spec) == [secret]


@pytest.mark.parametrize(
    "spec",
    [
        run("npx -y server --key-file /etc/key.pem", NODE_OPTIONS="--require hook.js"),
        run("npx -y @modelcontextprotocol/server-filesystem@2025.8.21 ~/Documents /srv/0123456789abcdef0123"),
        run(f"npx -y server-{KEY}"),
        run("uvx --from git+https://host.invalid/a/b@0123456789abcdef0123456789abcdef01234567 server"),
        run("docker run -i -u 1000:1000 -p 8080:80 -e TOKEN -e LOG_LEVEL=verbose host.invalid/a:0123456789abcdef01"),
        run("""node -e 'X=require("fs")'"""),
        run("x --max-tokens 4096 --auth none --model Qwen3-Coder-30B-A3B-Instruct-2507 MyQuarterlyReports"),
        run(r"x 'C:\Users\me\0123456789abcdef0123'", USE_TOKEN="true", VAULT="~/notes"),
        web(":8080/api/v1/model-context-protocol/mcp?page=1&mail=a@b"),
    ],
    ids=lambda spec: spec.target,
)
def test_what_is_no_secret_stays_in_view(spec):
    assert without_secrets(spec) == (spec, {})


def test_random_keys_are_known_by_their_look():
    dice = random.Random(0)
    for _ in range(200):
        for key in (dice.randbytes(16).hex(), base64.urlsafe_b64encode(dice.randbytes(32)).decode()):
            assert secrets_in(web(f"/s/{key}/mcp")) == [key]


PIECES = [*"=:;&?/@\"'{} -", "://", "-e", "-k", "key", "Password", "DSN", "hunter22", KEY, "${env:HOME}"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.lists(texts, max_size=3), texts, texts)
def test_hiding_secrets_changes_nothing_that_the_server_gets(args, value, url):
    spec = ServerSpec("x", tuple(args), {"DB_URL": value, "DSN": value}, url=url)
    assert filled_in(*without_secrets(spec)) == filled_in(spec, {})


def test_a_short_password_is_kept_out_of_the_log_where_it_stands_alone():
    log = ServerLog()
    log.hide(["abc", "Bearer hunter22"])
    assert log.redacted("Password abc, abcd, xhunter22x") == "Password [secret], abcd, x[secret]x"
