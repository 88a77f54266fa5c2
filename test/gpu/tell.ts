/** Runs one check, and prints how it went. A check may return a note. */
export async function tell(name, check) {
  try {
    console.log(`ok      ${name} ${(await check()) ?? ''}`.trimEnd());
  } catch (error) {
    console.log(`FAILED  ${name}\n${error.message}`);
    process.exitCode = 1;
  }
}
