import threading

from paylatch_streams.kafka.membership import share_shards


def test_member_that_is_fenced_from_its_seat_joins_again(new_cluster):
    cluster = new_cluster()
    serving = threading.Semaphore(0)
    stop, stop_rival = threading.Event(), threading.Event()

    def serve(_shard, revoked):
        serving.release()
        revoked.wait()

    def take_the_seat_and_go(_shard, revoked):
        stop_rival.set()
        revoked.wait()

    member = threading.Thread(target=share_shards, args=(cluster, "role", "seat", serve, stop))
    member.start()
    try:
        assert serving.acquire(timeout=60)
        share_shards(cluster, "role", "seat", take_the_seat_and_go, stop_rival)
        assert serving.acquire(timeout=60)
    finally:
        stop.set()
        member.join()
