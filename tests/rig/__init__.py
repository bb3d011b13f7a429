"""A real engine and a real model for the tests, with local stand-ins where no registry answers."""
