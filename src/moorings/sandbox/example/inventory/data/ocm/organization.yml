$schema: /openshift/openshift-cluster-manager-1.yml
name: example
orgId: example0001
environment: {$ref: /ocm/environment.yml}
