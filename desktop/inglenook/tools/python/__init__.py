"""Python in a sandbox: CPython on WebAssembly, which has no network and none of this computer's files."""
