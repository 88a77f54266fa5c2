"""Offloads 256 MiB at a time to pinned memory, up to 4 GiB."""

import jax
import jax.numpy as jnp

on_host = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
kept = []
for step in range(16):
    activations = jnp.full(64 << 20, step, jnp.float32)
    kept.append(jax.device_put(activations, on_host).block_until_ready())
