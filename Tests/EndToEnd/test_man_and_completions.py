"""The man page and the completion scripts, in the real formatter and the real shells."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import BINARY, ROOT, run_weir, tool, wait_until

SHELLS = ["bash", *(pytest.param(name, marks=pytest.mark.full) for name in ("zsh", "fish"))]


def commands(path="weir"):
    """Each command's name, subcommands and long options, found by following `--help`."""
    text = run_weir(*path.split()[1:], "--help").stdout
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    subcommands = re.findall(r"^  (\S+)", listed, re.MULTILINE)
    yield path, subcommands, re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", text, re.MULTILINE)
    for name in subcommands:
        yield from commands(f"{path} {name}")


@pytest.fixture(scope="module")
def table():
    found = list(commands())
    assert (
        "weir spool verify",
        [],
        ["--dir", "--json", "--config", "--help", "--version"],
    ) in found
    return found


def test_the_man_page_formats_without_warnings_and_has_every_command_and_option(table):
    groff = [tool("groff"), "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=200n"]
    done = subprocess.run(groff, input=run_weir("man").stdout, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    sections = re.findall(r"^   (weir[a-z ]*) [\[A-Z].*((?:\n(?: {7}.*)?)*)", done.stdout, re.M)
    assert [path for path, _ in sections] == [path for path, _, _ in table[1:]]
    for (path, _, options), (_, text) in zip(table[1:], sections, strict=True):
        listed = re.findall(r"^ {7}(?:-\w, )?(--[a-z-]+)", text, re.MULTILINE)
        assert set(options) - set(listed) == {"--help", "--version"}, path


class Shell:
    """An interactive bash or zsh on a terminal, in which Tab prints the candidates."""

    BASH = r"""
        source {script}
        report() {{ _weir "$@"; printf '<%s>' "${{COMPREPLY[@]}}" END; COMPREPLY=(); }}
        complete -F report weir
    """
    # Candidates reach zsh only through compadd, whose -O lists those that match.
    ZSH = r"""
        fpath=({script.parent} $fpath)
        autoload -U compinit && compinit -u -D
        compadd() {{
            (( ${{@[(I)-[OAD]]}} )) && {{ builtin compadd "$@"; return }}
            local -a matches
            builtin compadd -O matches "$@"
            printf '<%s>' $matches
            builtin compadd "$@"
        }}
        report() {{ zle complete-word; printf '<%s>' END }}
        zle -N report && bindkey -e && bindkey '^I' report
        unsetopt autolist
    """

    def __init__(self, name, script, folder):
        setup = script.parent / "setup"
        setup.write_text({"bash": self.BASH, "zsh": self.ZSH}[name].format(script=script))
        self.terminal, child = pty.openpty()
        self.process = subprocess.Popen(
            [tool(name), {"bash": "--norc", "zsh": "-f"}[name], "-i"],
            stdin=child,
            stdout=child,
            stderr=child,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(script.parent), "TERM": "vt100"},
            start_new_session=True,
        )
        os.close(child)
        self.type(f"source {setup}; printf '<%s>' END\n")

    def type(self, keys):
        os.write(self.terminal, keys.encode())
        output = bytearray()

        def has_answered():
            while select.select([self.terminal], [], [], 0)[0]:
                output.extend(os.read(self.terminal, 65536))
            return b"<END>" in output

        wait_until(has_answered, f"the shell to handle {keys!r}")
        return output.decode()

    def complete(self, line):
        erase_line = "\x15"
        return set(re.findall(r"<([^<>]+)>", self.type(f"{erase_line}{line}\t"))) - {"END"}

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, tmp_path_factory):
    """What a shell offers at the end of a line, in a folder with `a.lp` and `archive/`."""
    folder = tmp_path_factory.mktemp("work")
    (folder / "a.lp").touch()
    (folder / "archive").mkdir()
    script = tmp_path_factory.mktemp("shell") / "_weir"
    script.write_text(run_weir("completions", request.param).stdout)

    def ask_fish(line):
        program = "source $argv[1]; complete -C $argv[2]"
        command = [tool("fish"), "--no-config", "-c", program, script, line]
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
        assert done.stderr == ""
        words = (row.split("\t")[0] for row in done.stdout.splitlines())
        return {word.rpartition("=")[2].rstrip("/") for word in words}

    if request.param == "fish":
        yield ask_fish
    else:
        shell = Shell(request.param, script, folder)
        yield shell.complete
        shell.close()


def test_every_command_and_option_is_offered_where_it_belongs(complete, table):
    for path, subcommands, options in table:
        offered = complete(f"{path} --")
        if subcommands:
            assert complete(f"{path} ") == set(subcommands), path
            offered -= {"--config"} - set(options)  # A group passes it on.
        assert offered == set(options), path


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("weir s", {"serve", "send", "status", "spool"}),
        ("weir --config status dead re", {"replay"}),
        ("weir lint a", {"a.lp", "archive"}),
        ("weir send a.lp --dr", {"--dry-run"}),
        ("weir check -c a", {"a.lp", "archive"}),
        ("weir spool ls --dir a", {"archive"}),
        ("weir lint --precision m", {"ms", "m"}),
        ("weir lint --precision=a", {"auto"}),
        ("weir send --bucket a", set()),
        ("weir tap a", set()),
    ],
)
def test_a_word_completes_to_what_its_place_takes(complete, line, expected):
    assert complete(line) == expected


def test_the_bash_script_passes_shellcheck():
    script = run_weir("completions", "bash").stdout
    command = [tool("shellcheck"), "--shell=bash", "-"]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.full
@pytest.mark.parametrize("prefix", ["/usr", "/usr/local"])
def test_an_install_puts_each_file_where_its_reader_looks(tmp_path, prefix):
    def output_of(program, *arguments):
        command = [tool(program), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    subprocess.run([ROOT / "deploy/package/install.sh", BINARY, prefix, tmp_path], check=True)
    share = tmp_path / prefix[1:] / "share"
    assert "weir dead replay" in output_of("man", "--manpath", share / "man", "weir")
    assert "complete -F" in (share / "bash-completion/completions/weir").read_text()
    searched = {
        "_weir": output_of("zsh", "-fc", "print -l $fpath"),
        "weir.fish": output_of("fish", "-c", "string join \\n $fish_complete_path"),
    }
    for name, folders in searched.items():
        (installed,) = tmp_path.rglob(name)
        assert f"/{installed.parent.relative_to(tmp_path)}" in folders.splitlines()
