sleep 1500
