"""The `loadvane` command. A subcommand's module is imported only when it runs."""

import importlib
import os
import sys

if os.getpid() == 1:  # as in a container, where a signal without a handler is lost. So this comes before slow imports.
    import signal

    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))

from dataclasses import dataclass, field

import click

from loadvane import __version__
from loadvane.common.errors import InputError
from loadvane.common.text import printable

ANALYSIS_EXTRA = {"elftools", "networkx", "scipy", "statsmodels", "zstandard"}


@dataclass(frozen=True)
class Entry:
    summary: str
    commands: dict[str, "Entry"] = field(default_factory=dict)
    example: str = ""  # for a group; a command has its own


# `loadvane jobs read` is the `command` in cli/jobs_read.py.
LOADVANE = Entry(
    "Forecast what hosts will have free and what jobs will need.",
    {
        "node": Entry("Run the exporter: this machine's gauges and forecasts."),
        "forecast": Entry("Say what any series will be, and when it reaches a limit."),
        "forecaster": Entry("Run the forecaster: when each thing in a Prometheus runs out."),
        "backtest": Entry("Replay traces or a Prometheus, and compare the methods."),
        "fit": Entry("Make a Box-Jenkins study of a trace."),
        "jobs": Entry(
            "Estimate run time, memory and CPU from a job log.",
            {
                "advise": Entry("Say what an sbatch script should ask for, and change it."),
                "estimate": Entry("Say what an application's next run will need."),
                "backtest": Entry("Replay a log, and compare the methods."),
                "read": Entry("Print any supported log as JSON Lines."),
                "serve": Entry("Run the sidecar: follow a log and publish estimates."),
            },
            "loadvane jobs advise align.sh",
        ),
        "run": Entry("Run and measure a command, and log it as a job."),
        "programs": Entry(
            "Tell CPU-bound from IO-bound by the executable alone.",
            {
                "classify": Entry("Say whether programs are CPU-bound or IO-bound."),
                "cluster": Entry("Group programs by compression distance."),
            },
            "loadvane programs classify /usr/bin/xz",
        ),
        "place": Entry("Rank nodes by their chance of having room for a job."),
        "watcher": Entry("Serve forecasts to Kubernetes' Trimaran plugins."),
        "demo": Entry("Run a simulated fleet, to see it all at once."),
    },
    "loadvane node",
)


class LazyGroup(click.Group):
    def __init__(self, entry: Entry, path: tuple[str, ...] = ()) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        epilog = f"Example: {entry.example}"
        super().__init__(path[-1] if path else "loadvane", help=entry.summary, epilog=epilog, context_settings=settings)
        self._entries, self._path = entry.commands, path

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._entries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (entry := self._entries.get(cmd_name)):
            return None
        path = (*self._path, cmd_name)
        if entry.commands:
            return LazyGroup(entry, path)
        command: click.Command = importlib.import_module(f"loadvane.cli.{'_'.join(path)}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in self._entries.items()])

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


main = click.version_option(__version__, prog_name="loadvane")(LazyGroup(LOADVANE))
