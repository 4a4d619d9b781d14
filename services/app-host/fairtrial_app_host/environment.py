"""An Environment that is ready for a Job: a template for each App, and their actions."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fairtrial_app_host.apps import AppFailed, RunningApp, States, World
from fairtrial_app_host.catalog import Action, Catalog
from fairtrial_app_host.workspace_actions import describe
from fairtrial_app_host.workspaces import Workspaces
from fairtrial_evidence.store import Store
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.plan import AppPlan, EnvironmentPlan, HarnessPlan
from fairtrial_runner.templates import doors_for, prepared, started
from fairtrial_runner.workspace.supply import workspace_supply
from fairtrial_sandbox.interface import Template
from fairtrial_trust.redaction import Redactor
from fairtrial_wire.node import Node
from fairtrial_wire.together import enter_all, finish_all


@dataclass(frozen=True)
class LoadedApp:
    name: str
    start: Callable[[World, Path], AbstractAsyncContextManager[RunningApp]]
    """It takes the Job's folder too."""
    actions: tuple[Action, ...]
    hooks: frozenset[str]
    """Those of `turn`, `observe` and `close` that it defines."""
    has_model: bool


@dataclass(frozen=True)
class Environment:
    plan: EnvironmentPlan
    apps: Mapping[str, LoadedApp]
    catalog: Catalog
    snapshot_steps: bool
    job_folder: Path
    residents: Mapping[str, HarnessPlan]
    """By Agent, the Harnesses that work inside a workspace."""

    def for_agent(self, resident: str) -> Environment:
        """A Harness that works inside a workspace is not offered its actions as well."""
        if not resident:
            return self
        home = self.residents[resident].workspace
        others = [action for action in self.catalog.actions.values() if action.app != home]
        return replace(self, catalog=Catalog(others, self.plan.on_reply))

    def only(self, app: str) -> Environment:
        return replace(self, apps={app: self.apps[app]})

    @asynccontextmanager
    async def start(self, world: World) -> AsyncIterator[dict[str, RunningApp]]:
        async with enter_all(
            [app.start(world, self.job_folder) for app in self.apps.values()]
        ) as apps:
            yield {app.name: app for app in apps}

    async def reset(self, apps: Mapping[str, RunningApp], world: World) -> list[dict[str, Any]]:
        return await finish_all(self._reset(app, world) for app in apps.values())

    async def close(self, apps: Mapping[str, RunningApp]) -> None:
        await finish_all(
            app.close() for app in apps.values() if "close" in self.apps[app.name].hooks
        )

    async def _reset(self, app: RunningApp, world: World) -> dict[str, Any]:
        try:
            return await app.ask(
                "reset",
                task=world.task,
                state=world.state.get(app.name, {}),
                seed=f"{world.seed}/{app.name}",
                secrets=world.secrets.get(app.name, {}),
                execution_id=world.execution,
                seats=self.plan.seats,
                model=world.model if self.apps[app.name].has_model else None,
            )
        except AppFailed as error:
            message = f"Resetting App {app.name} for Task {world.task['id']!r}: it {error}"
            raise Fault(Code.APP_BROKEN, message) from None


def _program(app: AppPlan) -> tuple[str, dict[str, Any]]:
    if app.connector:
        arguments = {"name": app.name, "plan": app.connector.model_dump(mode="json")}
        return f"connectors.{app.connector.kind}", arguments
    return "app", {"entry": app.python}


@asynccontextmanager
async def _running(
    name: str, template: Template, world: World, job_folder: Path
) -> AsyncIterator[RunningApp]:
    async with started(template) as sandbox:
        yield RunningApp(name, sandbox, template.controls, world.redactor, job_folder)


@asynccontextmanager
async def _loaded_workspace(
    node: Node,
    runtime: str,
    app: AppPlan,
    states: Mapping[str, States],
    residents: Mapping[str, HarnessPlan],
) -> AsyncIterator[LoadedApp]:
    assert app.workspace
    async with workspace_supply(node.settings, runtime) as supply:
        workspaces = Workspaces(node.settings, supply, app, residents)
        await workspaces.prepare(states)
        actions = describe(app.name, app.workspace)
        yield LoadedApp(app.name, workspaces.start, actions, frozenset(), has_model=False)


@asynccontextmanager
async def _loaded(
    node: Node,
    job: str,
    runtime: str,
    app: AppPlan,
    states: Mapping[str, States],
    model: str | None,
) -> AsyncIterator[LoadedApp]:
    label, settings = f"App {app.name}", node.settings
    secrets = await node.fetch_secrets(job, f"app:{app.name}") if app.loads_with_secrets else {}
    doors = doors_for(settings, None if app.connector else model)
    async with prepared(settings, runtime, label, app.sandbox, *_program(app), doors) as template:
        async with started(template) as sandbox:
            own = {task: state.get(app.name, {}) for task, state in states.items()}
            running = RunningApp(
                app.name, sandbox, template.controls, Redactor(secrets), settings.store
            )
            try:
                reply = await running.ask("describe", states=own, secrets=secrets)
            except AppFailed as error:
                raise Fault(Code.APP_BROKEN, f"{label} {error}") from None
        actions = tuple(Action(app=app.name, **action) for action in reply["actions"])
        start = partial(_running, app.name, template)
        yield LoadedApp(app.name, start, actions, frozenset(reply["hooks"]), bool(doors))


@asynccontextmanager
async def load_environment(
    node: Node,
    job: str,
    plan: EnvironmentPlan,
    runtime: str,
    states: Mapping[str, States],
    snapshot_steps: bool,
    residents: Mapping[str, HarnessPlan],
) -> AsyncIterator[Environment]:
    loading = [
        _loaded_workspace(node, runtime, app, states, residents)
        if app.workspace
        else _loaded(node, job, runtime, app, states, plan.model)
        for app in plan.apps
    ]
    async with enter_all(loading) as apps:
        catalog = Catalog([action for app in apps for action in app.actions], plan.on_reply)
        by_name = {app.name: app for app in apps}
        yield Environment(
            plan, by_name, catalog, snapshot_steps, Store(node.settings.store).job(job), residents
        )
