# A ROSA cluster with a private hosted control plane: its peers get a rule for its API.
$schema: /openshift/cluster-1.yml
name: birch
internal: false
spec:
  product: rosa
  region: eu-west-1
  private: true
  hypershift: true
  account: {$ref: /aws/birch-rosa.yml}
network: {vpc: 10.2.0.0/16}
awsInfrastructureManagementAccounts:
- account: {$ref: /aws/netops.yml}
  accessLevel: network-mgmt
  default: true
peering:
  connections:
  - provider: cluster-vpc-accepter
    name: birch-from-alder
    cluster: {$ref: /clusters/alder.yml}
    manageRoutes: true
