from tests.hub.fixtures import cli, hub

__all__ = ["cli", "hub"]
