import keyring
import pytest
from keyring.backend import KeyringBackend

from inglenook.base.tasks import Task
from inglenook.config.credentials import NoKeyring, read_secret, store_secret


class NoLogonSession(KeyringBackend):
    """Windows' keyring over SSH. Its error is not even an OSError."""

    priority = 0

    def get_password(self, *_):
        raise RuntimeError(1312, "CredRead", "A specified logon session does not exist.")

    set_password = delete_password = get_password


def test_a_keyring_that_fails_in_its_own_way_counts_as_missing():
    keyring.set_keyring(NoLogonSession())
    assert read_secret("address") is None
    for secret in ("a-token", ""):
        with pytest.raises(NoKeyring):
            store_secret("address", secret)


def test_a_public_model_is_pulled_although_the_keyring_fails(hub, app, tiny):
    keyring.set_keyring(NoLogonSession())
    hub.add("maker/model", {"model-Q8_0.gguf": tiny})
    assert app.puller.pull("maker/model:Q8_0", Task()).name == "maker/model:Q8_0"
