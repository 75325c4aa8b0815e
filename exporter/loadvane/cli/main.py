"""The `loadvane` command. A subcommand's module is imported only when it runs."""

import importlib
import os
import sys

if os.getpid() == 1:  # as in a container, where a signal without a handler is lost. So this comes before slow imports.
    import signal

    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))

import click

from loadvane import __version__
from loadvane.common.errors import InputError
from loadvane.common.text import printable

ANALYSIS_EXTRA = {"elftools", "networkx", "scipy", "statsmodels", "zstandard"}

# One line for each command, under the heading that --help gives it. `jobs read` is the `command` in cli/jobs_read.py.
SECTIONS = {
    "For SREs, who need to know when things run out": {
        "forecaster": "Watch a Prometheus, and serve when each thing runs out.",
        "forecast": "Say what a series will be, and when it reaches a limit.",
        "node": "Run the exporter: this machine's gauges and forecasts.",
        "backtest": "See how right the forecasts would have been on your data.",
    },
    "For cluster admins and pipeline authors, who size jobs": {
        "jobs advise": "Say what an sbatch script should ask for, and change it.",
        "jobs estimate": "Say what an application's next run will need.",
        "jobs report": "Show who holds cores, memory and GPUs without using them.",
        "jobs serve": "Run the sidecar: follow a log and publish estimates.",
        "jobs backtest": "See how right the estimates would have been on your log.",
        "jobs read": "Print any supported log as JSON Lines.",
        "rightsize": "Say what Kubernetes workloads should request, with patches.",
        "run": "Run and measure a command, and log it as a job.",
    },
    "For schedulers, which choose nodes": {
        "place": "Rank nodes by their chance of having room for a job.",
        "watcher": "Serve forecasts to Kubernetes' Trimaran plugins.",
    },
    "To explore": {
        "demo": "Run a simulated fleet, to see it all at once.",
        "fit": "Make a Box-Jenkins study of a trace.",
        "programs classify": "Say whether programs are CPU-bound or IO-bound.",
        "programs cluster": "Group programs by compression distance.",
    },
}
# The summary and the example of each group. A command has its own.
GROUPS = {
    "": ("Forecast what hosts will have free and what jobs will need.", "loadvane demo"),
    "jobs": ("Estimate run time, memory and CPU from a job log.", "loadvane jobs advise align.sh"),
    "programs": ("Tell CPU-bound from IO-bound by the executable alone.", "loadvane programs classify /usr/bin/xz"),
}


class LazyGroup(click.Group):
    def __init__(self, name: str = "") -> None:
        summary, example = GROUPS[name]
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        super().__init__(name or "loadvane", help=summary, epilog=f"Example: {example}", context_settings=settings)
        self._prefix = f"{name} ".lstrip()

    def _own(self, commands: dict[str, str]) -> dict[str, str]:
        """Those of this group, without its name."""
        prefix = self._prefix
        return {name.removeprefix(prefix): summary for name, summary in commands.items() if name.startswith(prefix)}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys(name.split()[0] for section in SECTIONS.values() for name in self._own(section)))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        if (name := self._prefix + cmd_name) in GROUPS:
            return LazyGroup(name)
        command: click.Command = importlib.import_module(f"loadvane.cli.{name.replace(' ', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {heading: own for heading, section in SECTIONS.items() if (own := self._own(section))}
        width = max(len(name) for section in sections.values() for name in section)
        for heading, section in sections.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise Refusal(str(error)) from None
        except BrokenPipeError:
            # The reader has seen enough, as `head` does. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit()
        except OSError as error:
            raise Refusal(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
        except MemoryError:
            raise Refusal("out of memory: give it less input at a time, or more memory") from None
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in ANALYSIS_EXTRA:
                raise
            # For this Python, pip finds Loadvane installed, in whatever way, and adds only what is missing.
            remedy = f"{sys.executable} -m pip install 'loadvane[analysis]'"
            raise Refusal(f"this command needs the extra `analysis`. To add it, run: {remedy}") from None


class Refusal(click.ClickException):
    exit_code = 2

    def format_message(self) -> str:
        return "\n".join(map(printable, self.message.split("\n")))


main = click.version_option(__version__, prog_name="loadvane")(LazyGroup())
