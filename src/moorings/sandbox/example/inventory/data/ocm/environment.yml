# The sandbox points both URLs at its stand-in.
$schema: /openshift/openshift-cluster-manager-environment-1.yml
name: production
url: https://ocm.example.invalid
accessTokenUrl: https://sso.example.invalid/token
accessTokenClientId: moorings
accessTokenClientSecret: {path: secrets/ocm, field: client_secret, version: 1}
