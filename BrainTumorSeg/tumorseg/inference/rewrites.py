from torch import nn


def for_cuda(network: nn.Module) -> nn.Module:
    return network
