from tests.models.fixtures import cli, hub

__all__ = ["cli", "hub"]
