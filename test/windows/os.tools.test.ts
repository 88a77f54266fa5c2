import { runWine } from '../support/wine.js';
import { testWindowsOs } from './os-suite.js';

testWindowsOs(runWine);
