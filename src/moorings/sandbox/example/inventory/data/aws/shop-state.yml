$schema: /dependencies/terraform-state-1.yml
provider: s3
bucket: example-shop-state
region: us-east-1
