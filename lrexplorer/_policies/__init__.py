"""The policies, a module for each family. Importing one registers it, and the picker lists them in that order."""

# ruff: noqa: F401, I001
from . import everyday
from . import torch, optax, transformers, timm, keras, deepspeed
from . import gpt_neox, megatron, olmo, torchtitan, mmengine, ultralytics, published
from . import caffe2, mlnet, dinov3, yolo, mmpretrain
