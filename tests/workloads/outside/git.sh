#!/bin/bash
# A repository's life, with threads, hooks and children. Fixed dates make every hash the same.
set -e
git --version
export GIT_{AUTHOR,COMMITTER}_{NAME=Ada,EMAIL=ada@example.org,DATE=2020-01-01T00:00:00Z}
git init --quiet --initial-branch main origin
cd origin
printf '#!/bin/sh\necho "hook ran" >&2\n' >.git/hooks/post-commit
chmod +x .git/hooks/post-commit
for round in 1 2 3; do
	for file in {1..20}; do
		seq "$file" "$round" 20000 >"file-$file"
	done
	git add .
	git commit --message "Round $round"
done
git switch --create topic main~1
echo topic >>file-1
git commit --all --message Topic
git rebase main || git rebase --abort
git merge --strategy-option theirs --message Merge main
git -c pack.threads=2 gc --quiet --aggressive
git grep --threads 4 --count 1999
git clone --quiet --no-local . ../clone
cd ../clone
git fsck --full
git log --graph --shortstat
git archive --format tar.gz HEAD | cksum
echo finished
