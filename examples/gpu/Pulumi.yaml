name: gpu
description: A GPU class beside a CPU one
runtime: python
