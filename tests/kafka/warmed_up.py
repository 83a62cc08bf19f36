"""Importing this loads all that a worker needs, for the processes that are forked afterwards."""

import tests.kafka.deployment  # noqa: F401
from streamconf.engine.config import Config
from streamconf.kafka.recovery import Recovery
from streamconf.kafka.rehearsal import rehearse

rehearse(Recovery(Config()))
