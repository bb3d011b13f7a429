"""A port that Docker has opened on its host."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class PublishedPort:
    service: str
    address: str
    port: int

    def __str__(self) -> str:
        return f"[{self.address}]:{self.port}" if ":" in self.address else f"{self.address}:{self.port}"
