"""The programs that stand between a script and the server that it starts."""

import re

RUNTIMES = {"docker", "podman", "nerdctl"}
SHELLS = {"sh", "bash", "dash", "zsh"}
INTERPRETERS = re.compile(r"python[\d.]*|py|node|perl")
WRAPPERS = re.compile(
    r"sudo|doas|env|exec|nohup|time|timeout|nice|ionice|chrt|numactl|taskset|stdbuf|setsid|uvx?|conda|(?:micro)?mamba"
    r"|pixi|poetry|pipx|screen|tmux|ssh|systemd-run|tini|dumb-init|wsl|start|call|cmd|python[\d.]*|py"
)
TOOLS = re.compile(r"python[\d.]*|pip3?|uv|hf|huggingface-cli|modelscope|curl|wget|git|nvidia-smi|ls|cat|test|true")
"""What a helper container runs in an engine's image."""
SCRIPT = re.compile(r"\.(?:sh|bash|py)$")


def program_name(word: str) -> str:
    return re.split(r"[\\/]", word[-200:])[-1].lower().removesuffix(".exe")


def script_position(argv: list[str]) -> int | None:
    """Where the script of `bash -c` stands. It is the first word after all the options, wherever -c is among them."""
    has_script = False
    for position, word in enumerate(argv[1:12], 1):
        if re.fullmatch(r"[-+][\w-]+", word):
            has_script |= re.fullmatch(r"-[a-z]*c[a-z]*", word) is not None
        elif not re.fullmatch(r"[-+][a-z]*[oO]", argv[position - 1]):
            return position if has_script else None
    return None
