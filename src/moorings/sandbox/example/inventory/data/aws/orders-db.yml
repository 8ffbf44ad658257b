$schema: /aws/vpc-1.yml
name: orders-db
account: {$ref: /aws/shop.yml}
vpc_id: ${vpc:orders-db}  # The sandbox fills in the id.
cidr_block: 10.50.0.0/16
region: us-east-1
