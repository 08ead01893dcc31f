/** For TypeORM's own command line, which drafts a migration from changed entities. */
import { DataSource } from 'typeorm';
import { baseOptions } from './src/database/data-source.js';
import { TABLES } from './src/tables.js';

export default new DataSource({ ...baseOptions(TABLES), url: process.env.DATABASE_URL });
