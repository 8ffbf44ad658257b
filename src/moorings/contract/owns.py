"""The setting `owns`: where Moorings runs although qontract-reconcile's switches are off."""

from moorings.contract.names import integration_in, stack_name
from moorings.settings import Settings


def is_owned(settings: Settings, stack: str, account: str) -> bool:
    """Returns whether `owns` lists the account, `<integration>.<account>` or the stack."""
    names = {account, stack_name(integration_in(stack), account), stack}
    return not names.isdisjoint(settings.owns)
