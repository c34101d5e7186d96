"""Finding, downloading, converting and keeping model files."""
