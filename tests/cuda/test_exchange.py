"""GPU tensors to and from PyTorch. Needs a real GPU; `make test-gpu` runs it."""

import torch

import tenon


def test_tensors_cross_at_the_same_address_and_outlive_their_producer():
    source = torch.arange(12.0, device="cuda").reshape(3, 4).T
    address, ours = source.data_ptr(), tenon.from_dlpack(source)
    del source
    assert ours.device == "cuda:0"
    assert torch.from_dlpack(ours).data_ptr() == address
    doubled = torch.from_dlpack(ours * 2)
    assert doubled.tolist() == [[2.0 * (4 * j + i) for j in range(3)] for i in range(4)]


def test_a_consumer_on_another_stream_finds_the_work_done():
    ones = tenon.ones((4096, 4096), device="cuda:0")
    for scale in range(1, 6):
        product = (ones * scale) @ ones
        with torch.cuda.stream(torch.cuda.Stream()):
            assert torch.from_dlpack(product)[-1, -1].item() == 4096 * scale


def test_a_producer_on_another_stream_is_waited_for():
    for scale in range(1, 6):
        with torch.cuda.stream(torch.cuda.Stream()):
            ones = torch.ones(4096, 4096, device="cuda")
            ours = tenon.from_dlpack((ones * scale) @ ones)
        assert float(ours[-1, -1]) == 4096 * scale
