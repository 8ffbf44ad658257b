# The infra account of the link between the two clusters: its stack holds that link.
$schema: /aws/account-1.yml
name: netops
uid: '111111111111'
resourcesDefaultRegion: us-east-1
terraformUsername: terraform
automationToken: {path: secrets/aws/netops, field: all}
terraformState: {$ref: /aws/netops-state.yml}
