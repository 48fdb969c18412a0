#!/usr/bin/env bats
# The summary of a real test suite: the cause first, on one screen.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

@test "pytest: the test that hung, its line and a leak lead, whatever else failed" {
	cat >test_shop.py <<-'END'
		import os, threading, pytest
		@pytest.mark.parametrize("n", range(12))
		def test_wrong(n):
		    assert n < 0
		def test_skipped():
		    pytest.skip("later")
		def test_leak():
		    os.open(__file__, os.O_RDONLY)
		def test_big():
		    assert b"x" * (64 << 20)
		def test_small():
		    pass
		def test_upload():
		    threading.Event().wait()
	END
	PYTHONPATH=$ROOT/user/adapters/pytest account --leaks --settle 100ms --stall 1500ms -- \
		/usr/bin/python3 -B -m pytest -p pytest_bursar -p no:cacheprovider -q test_shop.py
	expect_over stall '.spans[-1].unfinished' '[.spans[] | select(.skipped)] | length == 1' \
		'.spans[-3].rss_bytes > .spans[-2].rss_bytes + 50 * 1048576' \
		'(.timeline.rss_bytes | max) == .rss.peak_bytes' '(.timeline.fds | max) == .fds.peak'
	expect_text "$(sed -n 2p <<<"$stderr")" 'test_upload was running when the job was killed.'
	expect_text "$(head -n 25 <<<"$stderr")" "test_upload ($PWD/test_shop.py:14)" \
		"test_leak ($PWD/test_shop.py:8)"
	expect_text "$stderr" 'spans   2 ok, 12 failed, 1 leaked, 1 unfinished, 1 skipped'
	[[ $stderr != *'could not be judged'* && $stderr != *_pytest* ]] || fail "$stderr"
	(($(wc -l <<<"$stderr") <= 45)) || fail "$stderr"
}

@test "a peak between two samples is in the timeline" {
	account -- /usr/bin/python3 -c 'import os, time
time.sleep(0.1)
for fd in [os.dup(0) for _ in range(200)]:
    os.close(fd)
time.sleep(0.1)'
	expect_ok '.fds.peak > 200' '(.timeline.fds | max) == .fds.peak' '.timeline.fds[-1] < 100'
}
