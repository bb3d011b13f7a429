from qwenstack.engines.toy import ENGINE, WEIGHTS

from qwenstack.engines import values
from qwenstack.engines.dialect import Dialect


class ToyDialect(Dialect):
    engine = ENGINE
    fields = {"context": "window", "threads": "workers"}  # noqa: RUF012

    def flags(self, recipe):
        own = {"weights": WEIGHTS, "label": recipe.served_name}
        return own | values.field_flags(recipe, self.fields) | recipe.flags

    def resolve(self, flags, env, version):
        return values.Settings(version=version, request_context=values.number_or(flags, "window", 512), parallel=1)

    def snapshot_for(self, label):
        return label if label in self.catalog.versions else None


PART = ToyDialect()
