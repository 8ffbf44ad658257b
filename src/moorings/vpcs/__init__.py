"""The connections that the inventory declares, and how to find the VPCs at their ends."""
