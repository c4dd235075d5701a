// As lines.py.
function burn(seconds) {
  const start = process.cpuUsage();
  let value = 1;
  for (let used = 0; used < seconds * 1e6; ) {
    for (let i = 0; i < 100000; i++) value = (value * 31 + i) | 0;
    const { user, system } = process.cpuUsage(start);
    used = user + system;
  }
  return value;
}

function split(seconds) {
  burn(seconds * 0.75); // three quarters

  burn(seconds * 0.25); // a quarter
}

burn(0.05);
split(Number(process.argv[2]));
