from tests.rig.tools import call


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return call("git", "-C", folder, *identity, *arguments).strip()


def commit_all(folder):
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "--message", "change")
    return git(folder, "rev-parse", "HEAD")
