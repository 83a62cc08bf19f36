"""One TOML config for replay and serve."""

from streamconf.engine.config.root import Config, load_config, parse_config

__all__ = ["Config", "load_config", "parse_config"]
