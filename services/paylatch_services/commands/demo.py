"""`paylatch demo`."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from paylatch._errors import PaylatchError
from paylatch.cli import output
from paylatch_infra.errors import StackError
from paylatch_infra.signals import until_signalled
from paylatch_services.commands.demo_stage import set_stage
from paylatch_services.commands.demo_story import tell_story
from paylatch_services.commands.dev_stack import DevStack
from paylatch_services.sandbox.client import SandboxError

# The journal is for ever, so the story is never written to servers that the environment names.
_OWN_SERVERS = {"PAYLATCH_KAFKA": "", "PAYLATCH_REDIS": "", "PAYLATCH_HOST": ""}


def demo() -> None:
    """Tell the demo story on a throwaway stack. Exits 1 if any step turns out otherwise."""
    try:
        with until_signalled(), ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="paylatch-demo-")))
            stack = cleanup.enter_context(DevStack(folder, env=_OWN_SERVERS, extras=()))
            tell_story(set_stage(stack, folder, cleanup))
            output.heading("All seven steps turned out as told.")
            output.say("For a stack of your own, run: paylatch dev")
            return
    except (StackError, SandboxError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None
    raise PaylatchError("The demo was stopped before its end.")
