# Owns the database's VPC and the CI VPCs, so its stack holds the links to them.
$schema: /aws/account-1.yml
name: shop
uid: '222222222222'
resourcesDefaultRegion: us-east-1
terraformUsername: terraform
automationToken: {path: secrets/aws/shop, field: all}
terraformState: {$ref: /aws/shop-state.yml}
