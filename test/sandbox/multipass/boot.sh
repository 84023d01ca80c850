#!/bin/bash
# The first process of a stand-in instance, in namespaces of its own: boot.sh IMAGE INSTANCE_FOLDER NAME
set -eu
cd "$2"
mkdir root upper work srv
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
# On a real disk any folder can be the upper layer of an overlay. On an overlay none can.
mount --bind srv root/srv
cd root
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev
pivot_root . mnt
cd /
hash -r
umount --lazy /mnt

# What cloud-init does.
hostname "$3"
echo "127.0.0.1 localhost $3" >/etc/hosts
useradd --create-home --shell /bin/bash --groups sudo ubuntu
echo 'ubuntu ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/90-cloud-init-users
install -d -o ubuntu -m 700 /home/ubuntu/.ssh
ip link set lo up

# In the place of sshd and snapd. It also collects orphans.
exec perl -MIO::Socket -e '
  $SIG{CHLD} = "IGNORE";
  my $ssh = IO::Socket::INET->new(LocalPort => 22, Listen => 100) or die;
  umask 0;
  my $snapd = IO::Socket::UNIX->new(Local => "/run/snapd.socket", Listen => 1) or die;
  $| = 1;
  print "booted\n";
  $ssh->accept while 1'
