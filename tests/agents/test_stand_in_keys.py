"""A real agent that has only a stand-in for its key."""
import pytest

from agents import KEY, Claude, Codex, Dsh, Gemini
from model import ADDRESS, LAST_WORDS, Model
from servers import make_certificate

CREDENTIALS = {Claude: "anthropic", Codex: "openai", Gemini: "gemini", Dsh: "deepseek"}


@pytest.mark.parametrize("kind", CREDENTIALS, ids=lambda kind: kind.name)
def test_it_streams_from_its_model_with_a_stand_in(box, kind):
    certificate, name = make_certificate(box.out, f"IP:{ADDRESS}"), CREDENTIALS[kind]
    with Model(certificate) as model:
        agent = kind(box, model)
        variable = next(name for name, value in box.env.items() if value == KEY)
        box.configure(f'[agents.{agent.name}]\nhosts = ["{model.host}"]\n'
                      f'[credentials.{name}]\nhosts = ["{model.host}"]\nvariable = "{variable}"')
        model.script = [agent.shell("cat /proc/[0-9]*/environ >seen")]
        done = box.cordon("agent", agent.name, "--preset", "strict", "--credential", name, "--", *agent.headless,
                          env={"SSL_CERT_FILE": str(certificate)})
        model.shutdown()
    assert done.returncode == 0 and LAST_WORDS in done.stdout, done.stdout + done.stderr
    assert model.headers and all(KEY in each and "cordonStandIn" not in each for each in model.headers)
    seen = (box.ws / "seen").read_text()
    assert "cordonStandIn" in seen and KEY not in seen
    log = box.cordon("session", "log", done.stderr.split()[-1]).stdout
    assert f"used the credential {name}: POST {model.host}/" in log
