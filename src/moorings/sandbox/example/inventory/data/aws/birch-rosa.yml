# Hosts the ROSA cluster birch. Its keys act on that cluster's side.
$schema: /aws/account-1.yml
name: birch-rosa
uid: '444444444444'
resourcesDefaultRegion: eu-west-1
automationToken: {path: secrets/aws/birch-rosa, field: all}
