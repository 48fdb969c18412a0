# Real sudo, with a sudoers file and a /run that only this test sees. Load `agent` first.

# sudoers LINE...: for the next as_sudoer.
sudoers() {
	need sudo unshare
	printf '%s\n' 'Defaults !fqdn, !syslog, !pam_session, !pam_acct_mgmt, !lecture, use_pty' \
		'Defaults env_reset, secure_path=/usr/bin:/bin' "$@" >sudoers
	chmod 440 sudoers
}

# with_own_run COMMAND...: replaces the calling shell, so use it under start or run.
with_own_run() {
	fenced unshare --mount sh -c 'mount -t tmpfs -o mode=755 none /run && exec "$@"' - "$@"
}

# as_sudoer COMMAND...: the same, as `nobody`.
as_sudoer() {
	with_own_run sh -c 'mount --bind sudoers /etc/sudoers && exec "$@"' - \
		setpriv --reuid nobody --regid nogroup --clear-groups "$@"
}
