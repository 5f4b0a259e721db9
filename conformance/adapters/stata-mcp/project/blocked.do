shell ls
