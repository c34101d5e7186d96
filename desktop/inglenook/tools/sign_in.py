"""Where a server's sign-in is kept between runs."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class SignIn:
    """Each of these may wait for the keyring or the desktop."""

    load: Callable[[], str]
    store: Callable[[str], None]
    open_browser: Callable[[str], object] | None = None  # only when the user has just asked to sign in
