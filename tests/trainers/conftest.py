"""These tests need the training libraries: `make test-trainers` installs them and runs these."""

import logging
import os

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
logging.getLogger("skrl").disabled = True  # it logs at exit, when pytest has closed its stream
