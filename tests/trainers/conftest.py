"""These tests need torch and the training libraries: `make test-trainers` installs and runs them."""

import os

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
