"""Gives the engine's providers the read-only roles, on a copy of the state."""

from dataclasses import replace

from moorings.context import Context
from moorings.contract.cloud import Provider
from moorings.contract.names import name_in
from moorings.engine.planning.narrow import Work
from moorings.engine.providers import rebind
from moorings.problems import Failure
from moorings.settings.read_only import role_for


def with_read_only_roles(work: Work, context: Context) -> Work:
    def substitute(provider: Provider) -> Provider:
        identity = provider.identity
        try:
            role = context.aws.role_of(identity)
        except Failure:
            # Only a held item's identity can be out of reach here, and the engine never tries it.
            role = identity.role and role_for(context.settings, identity.role)
        return replace(provider, identity=identity.model_copy(update={"role": role}))

    if not work.program.providers:
        return work
    providers = {caller: substitute(found) for caller, found in work.program.providers.items()}
    by_name = {provider.name: provider for provider in providers.values()}
    by_urn = {
        resource.urn: by_name[name_in(resource.provider_urn)]
        for resource in work.state.resources
        if resource.is_cloud
    }
    program = replace(work.program, providers=providers)
    return replace(work, program=program, state=rebind(work.state, by_urn))
