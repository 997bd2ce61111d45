"""Alipay's mainland gateway: agreement payments and refunds."""
