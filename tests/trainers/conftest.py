"""These tests need the training libraries: `make test-trainers` installs them and runs these."""

import os

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
