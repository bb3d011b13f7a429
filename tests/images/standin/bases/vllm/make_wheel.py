"""Writes a package that pip can install without a network."""

from zipfile import ZipFile

with ZipFile("extra-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("extra.py", "print('extra is installed')")
    wheel.writestr("extra-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n")
    wheel.writestr("extra-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("extra-1.0.dist-info/RECORD", "")
