#!/bin/bash
sysctl -w fs.inotify.max_user_instances=8192
