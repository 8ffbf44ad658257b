"""All contact with Pulumi's CLI, its files and the internals of its SDK.

Moorings relies on these things that Pulumi does not document. They were tried with the CLI 3.125.0
and 3.260.0, and with the SDK that requirements-dev.lock pins.

- `checkpoints`, `locks`: the names and contents of a folder or S3 backend's files.
- `backend`: the current login in `credentials.json`, and the addresses of Pulumi Cloud's pages.
- `encryption`: `secrets_providers` in a state, and its counterpart in `Pulumi.<stack>.yaml`.
- `environment`: which `PULUMI_*` variables are harmless, the layout of Pulumi's home, and that
  the CLI does without logs if it cannot make their folder.
- `plan_file`: the format of `--save-plan`, and that `up` accepts a plan that was edited.
- `plain_commands`: how the CLI tells a flag's value from the next word of a command.
- `pulumi_cli`: the SDK's `PulumiCommand` can be replaced, and `create_command_error`.
- `raw_state`: the official plugins' raw state delta, and that they can do without it.
- `reading`: a refresh imports a resource that has only an id, and the legacy refresh diff.
- `trace`: the SDK's mock monitor, and its wire format for secrets and unknown values.
- `update_log`: a folder or S3 backend's history has a checkpoint beside each update's summary.
- `worker`: the order and numbering of engine events, the wording of plan violations, the commands
  that the SDK's `Stack` runs around an update, and `pulumi.log.debug`. With
  `PULUMI_SKIP_CHECKPOINTS`, an engine that fails or is interrupted still writes its state.
- `workspace`: the wording of the errors for a state that is too new or a wrong passphrase.

Other packages never touch Pulumi itself, but they read and edit the state that `stack export` gives
and `stack import` takes, in deployment format 3. `contract.resource` and `contract.state` parse it.
`engine.stacks.edits`, `engine.providers`, `operations` and `adoption` edit its entries. They rely
on its marks for unfinished resources, and on the official plugins' `__defaults` lists.
"""
